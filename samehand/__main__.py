"""`python -m samehand`, for the container image, which has the source but no `samehand` script."""

from samehand.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
