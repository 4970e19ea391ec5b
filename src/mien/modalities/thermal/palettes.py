"""From a thermal picture's false colours back to their order of warmth."""

from functools import cache, lru_cache

import cv2
import numpy as np

# Evenly spaced colours from cold to hot, measured in cameras' files and pictures.
_KNOTS = {
    "FLIR iron": "001217 0d0262 3f008e 6b00a4 9003a7 b01198 cb2380 de395f ee533e fb6e20 ff8b08 ffa500 ffbf00 ffd717"
    " ffeb46 fbf992 f4ffff",
    "FLIR rainbow HC": "000000 770176 df01e4 6800bb 000f9c 0085c3 00d7ce 008a57 1a6200 88ab00 dcd500 a66600 7d0202"
    " aa1a17 d83735 ea9794 fcf8f5",
    "Lepton iron": "01012e 1c0281 580293 770299 a1009a c40c86 d32c5e e04326 f06700 f68c0a f89f04 fbbe05 fbd918 fce659"
    " fdf293 fcf7c7 fdfcff",
    "Lepton rainbow HC": "030006 610561 e605f3 5b06cf 0305ad 0964cf 0df2f8 09a764 036e01 64a60c faf711 d86308 940800"
    " d21b0a d44541 eca898 fffafd",
    "Lepton rainbow": "000020 000090 0000ff 008080 00ff00 808000 ff0000 f88048 fcf891 fbfcfc",
    "hot": "000000 550000 aa0000 ff0000 ff5500 ffaa00 ffff00 ffff80 ffffff",
    "UNI-T rainbow": "100c19 100c39 100c5a 102073 105563 108a5a 2eb642 a1ca21 e6c408 e69808 e66808 ef2b08 ef283a ef497d"
    " ef7ead f7bad6 f7fbf7",
    "UNI-T red hot": "423d3a 525152 726d73 94919c b3aebd cec9dc e3e1ef f7f3ff ffffff ffffe6 ffffad f7ff5a eff719 efca00"
    " f78500 f73800 ff0000",
    "UNI-T ice blue": "292dbd 10142a 191810 212010 292819 3a3529 424531 525142 636152 73716b 84827b 94928c a59e9c"
    " adaaad bdbabd ded7de f7f3ff",
    "grey": "000000 ffffff",
    "Matplotlib coolwarm": "3a4cc0 5876e2 7b9ef8 9dbdfe c0d3f5 dddcdb f1cab6 f6ab8d ed8467 d65243 b30326",
    "Matplotlib rainbow": "7f00ff 4d4dfb 1995f2 18cde3 4cf2ce 80feb3 b2f295 e6cd73 ff954e ff4d27 ff0000",
    "Matplotlib nipy_spectral": "000000 70007f 870098 0200a9 0000dd 0077dd 0097dd 00a9ab 00aa87 009900 00bc00"
    " 00dc00 00ff00 bbfe00 eeec00 ffc900 ff9900 fe0000 dc0000 cc0c0c cccccc",
    "Matplotlib Spectral_r": "5e4fa2 3286bc 66c2a5 a9dca4 e6f598 fefebd fee08b fcac60 f46d43 d33c4e 9e0142",
}
_OPENCV = (
    "AUTUMN BONE JET WINTER RAINBOW OCEAN SUMMER SPRING COOL HSV PINK HOT PARULA MAGMA INFERNO PLASMA VIRIDIS TURBO"
)
_SAMPLE = 200  # pixels that choose the palette
_MOST_MISFIT = 24  # mean distance in RGB; compression costs up to about 15
_EXACT_COLOURS = 4096
_GREY_SPREAD = 3


def warmth_of(image: np.ndarray) -> np.ndarray:
    """(H, W) uint8 places along the palette that fits an RGB picture best, or its brightness if none fits.

    Which end is hot cannot be told from the colours alone.
    """
    pixels = image.reshape(-1, 3)
    sample = pixels[_sampled(len(pixels))]
    if _is_grey(sample) or (palette := _palette_of(sample)) is None:
        return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    return _places(pixels, palette).reshape(image.shape[:2])


def has_known_palette(image: np.ndarray) -> bool:
    sample = image.reshape(-1, 3)[_sampled(image.size // 3)]
    return _is_grey(sample) or _palette_of(sample) is not None


def may_be_thermal(image: np.ndarray) -> bool:
    """Whether it is grey, or in strong colours that keep to a palette. A dull photo lies near some palette too."""
    sample = image.reshape(-1, 3)[_sampled(image.size // 3)]
    return _is_grey(sample) or bool(_misfits(sample, _palettes()[:, 2::4]).min() < np.ptp(sample, axis=1).mean() / 6)


def _is_grey(sample: np.ndarray) -> bool:
    return bool(np.ptp(sample, axis=1).mean() <= _GREY_SPREAD)


def _palette_of(sample: np.ndarray) -> np.ndarray | None:
    palettes = _palettes()
    # A cheap round on a quarter of each palette's colours, then an exact one among the best.
    shortlist = palettes[_misfits(sample, palettes[:, 2::4]).argsort()[:4]]
    misfits = _misfits(sample, shortlist)
    return shortlist[misfits.argmin()] if misfits.min() < _MOST_MISFIT else None


@lru_cache(8)
def _sampled(count: int) -> np.ndarray:
    return np.random.default_rng(0).integers(count, size=_SAMPLE)


@cache
def _palettes() -> np.ndarray:
    """(P, 256, 3)"""
    ramp, palettes = np.arange(256, dtype=np.uint8), list[np.ndarray]()
    for text in _KNOTS.values():
        knots = np.frombuffer(bytes.fromhex(text), np.uint8).reshape(-1, 3)
        palettes.append(np.stack([np.interp(ramp, np.linspace(0, 255, len(knots)), each) for each in knots.T], axis=1))
    palettes += [
        cv2.applyColorMap(ramp[None], getattr(cv2, f"COLORMAP_{name}"))[0, :, ::-1] for name in _OPENCV.split()
    ]
    return np.array(palettes, np.float32)


def _misfits(colours: np.ndarray, palettes: np.ndarray) -> np.ndarray:
    squares = _squares_less_own(colours, palettes.reshape(-1, 3)).reshape(len(colours), len(palettes), -1).min(axis=2)
    return np.sqrt((squares + np.square(colours, dtype=np.float32).sum(axis=1, keepdims=True)).clip(0)).mean(axis=0)


def _places(pixels: np.ndarray, palette: np.ndarray) -> np.ndarray:
    """Each colour is looked up once. The many that compression makes are rounded to six bits first."""
    codes = pixels.astype(np.int32) @ np.array([1 << 16, 1 << 8, 1], np.int32)
    if len(np.unique(codes[:: max(1, len(codes) // (8 * _EXACT_COLOURS))])) > _EXACT_COLOURS:
        codes = codes & 0xFCFCFC | 0x020202
    distinct, back = np.unique(codes, return_inverse=True)
    colours = distinct[:, None] >> np.array([16, 8, 0]) & 255
    parts = np.array_split(colours, 1 + len(colours) // _EXACT_COLOURS)
    return np.concatenate([_squares_less_own(part, palette).argmin(axis=1) for part in parts]).astype(np.uint8)[back]


def _squares_less_own(colours: np.ndarray, palette: np.ndarray) -> np.ndarray:
    """Squared distances, less each colour's own square, which changes no ranking."""
    return colours.astype(np.float32) @ (-2 * palette.T) + np.square(palette).sum(axis=1)
