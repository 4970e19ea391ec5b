"""Neighbourhood attention: each cell attends to the 7x7 cells around it, slid inward at the borders."""

import torch
from torch import Tensor, nn
from torch.nn import functional

WINDOW = 7
HEAD_WIDTH = 32
OFFSETS = 2 * WINDOW - 1
# Queries go in tiles, each against the patch of keys that covers its windows: few copies, little waste.
TILE = 8
PATCH = TILE + WINDOW - 1


def _tile_axis(length: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """For one axis: each tile's query cells, its key cells, and their offsets, which are OFFSETS out of the window."""
    last = torch.arange(length, device=device)[-1]
    firsts = torch.arange(0, length, TILE, device=device)[:, None]
    queries = torch.minimum(firsts + torch.arange(TILE, device=device), last)
    starts = torch.minimum(queries - WINDOW // 2, last + 1 - WINDOW).clamp(min=0)
    keys = starts[:, :1] + torch.arange(PATCH, device=device)
    into_window = keys[:, None] - starts[..., None]
    inside = (into_window >= 0) & (into_window < WINDOW) & (keys[:, None] <= last)
    offsets = torch.where(inside, keys[:, None] - queries[..., None] + WINDOW - 1, OFFSETS)
    return queries, torch.minimum(keys, last), offsets


class NeighbourhoodAttention(nn.Module):
    """On (B, C, H, W), for any H and W."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = width // HEAD_WIDTH
        self.qkv, self.leave = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.offset_bias = nn.Parameter(nn.init.trunc_normal_(torch.empty(self.heads, OFFSETS, OFFSETS), std=0.02))

    def forward(self, features: Tensor) -> Tensor:
        batch, channels, height, width = features.shape
        query_rows, key_rows, row_offsets = _tile_axis(height, features.device)
        query_columns, key_columns, column_offsets = _tile_axis(width, features.device)

        def tiles(values: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
            cells = rows[:, None, :, None] * width + columns[:, None, :]
            picked = values.index_select(1, cells.flatten())
            return picked.reshape(batch, -1, rows.shape[1] ** 2, self.heads, HEAD_WIDTH).transpose(2, 3)

        queries, keys, values = self.qkv(features.flatten(2).transpose(1, 2)).chunk(3, dim=-1)
        queries = tiles(queries * HEAD_WIDTH**-0.5, query_rows, query_columns)
        keys, values = tiles(keys, key_rows, key_columns), tiles(values, key_rows, key_columns)
        attention = (queries @ keys.transpose(-1, -2) + self._bias(row_offsets, column_offsets)).softmax(dim=-1)
        attended = (attention @ values).reshape(
            batch, query_rows.shape[0], query_columns.shape[0], self.heads, TILE, TILE, HEAD_WIDTH
        )

        rows, columns = torch.arange(height, device=features.device), torch.arange(width, device=features.device)
        padded = attended.permute(0, 1, 4, 2, 5, 3, 6).reshape(
            batch, query_rows.numel(), query_columns.numel(), channels
        )
        return self.leave(padded.index_select(1, rows).index_select(2, columns)).permute(0, 3, 1, 2)

    def _bias(self, row_offsets: Tensor, column_offsets: Tensor) -> Tensor:
        """(tiles, heads, queries, keys): the learnt bias within a query's window, and a mask outside it."""
        table = functional.pad(self.offset_bias, (0, 1, 0, 1), value=-1e4)
        by_column = table.index_select(2, column_offsets.flatten()).transpose(0, 1)
        bias = by_column.index_select(0, row_offsets.flatten())
        bias = bias.reshape(row_offsets.shape[0], TILE, PATCH, self.heads, column_offsets.shape[0], TILE, PATCH)
        return bias.permute(0, 4, 3, 1, 5, 2, 6).reshape(-1, self.heads, TILE * TILE, PATCH * PATCH)
