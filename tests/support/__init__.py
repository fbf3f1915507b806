"""What tests share."""

from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
RECORDINGS = CHECKOUT / "tests" / "recordings"
RECORDED_REPO = "/home/dev/work/shop"  # where they were made
