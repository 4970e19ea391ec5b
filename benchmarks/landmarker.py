"""Speed beside MediaPipe's Face Landmarker, which also gives points, pose and actions. Decoding is included."""

from collections.abc import Callable
from pathlib import Path

from benchmarks.contenders import Mien, Peer
from benchmarks.speed import folder_ms, peer_ms, photo_ms
from benchmarks.video import frame_ms, loop_of

LARGE_FACE = 80  # pixels, which is about a fifth of a portrait's side


def against_mediapipe(
    ours: Mien, peer_named: Callable[[str], Peer], london: Path, work: Path
) -> dict[str, dict[str, float]]:
    """Milliseconds for each portrait or frame of 720p."""
    folder, single, several = london / "happy", peer_named("mediapipe-one"), peer_named("mediapipe")
    one, four = (loop_of(london, 720, work, people) for people in (1, 4))
    large = ("--min-face", str(LARGE_FACE))
    times = {
        "one portrait": (photo_ms(ours, folder), portrait_ms := peer_ms(single, folder, work)),
        "a folder of portraits": (folder_ms(ours, folder, work, "--points"), portrait_ms),
        "one portrait, large faces only": (photo_ms(ours, folder, LARGE_FACE), portrait_ms),
        "a folder of portraits, large faces only": (folder_ms(ours, folder, work, "--points", *large), portrait_ms),
        "a video of one face": (frame_ms(ours, one, work, "--points"), peer_ms(single, one, work)),
        "a video of four faces": (frame_ms(ours, four, work, "--points"), peer_ms(several, four, work)),
    }
    return {
        name: {"mien": own, "MediaPipe": other, "times as fast": other / own} for name, (own, other) in times.items()
    }
