"""In what pieces a migration copies, and when a live one stops and pauses the service for the rest."""

from splitbed.control.filler import PAGE_BYTES

MAX_ROUNDS = 8
FINAL_COPY_S = 0.003
"""What is left may take this long to send."""
# Tasks share the links with the copy, so a piece of it keeps a link for about this long.
_PIECE_S = 0.002
_MOST_PIECE_PAGES = 16


def needs_another_round(dirty_bytes: int, last_round_bytes: int, rounds: int, rate_mbps: float) -> bool:
    """False also when tasks rewrite the state as fast as it is sent, since more rounds would not help."""
    too_long = dirty_bytes * 8e-6 / rate_mbps > FINAL_COPY_S
    return too_long and dirty_bytes < last_round_bytes and rounds < MAX_ROUNDS


def piece_pages(rate_mbps: float) -> int:
    return int(min(max(rate_mbps * 1e6 / 8 * _PIECE_S / PAGE_BYTES, 1), _MOST_PIECE_PAGES))
