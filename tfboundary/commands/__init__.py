"""What the binaries in `tools` share. Not public."""
