"""Sending out what a promotion released: as a branch, a pull request or a direct push."""
