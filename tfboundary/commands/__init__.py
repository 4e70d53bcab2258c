"""What the binaries in `tools` share, and the jobs that span several packages. Not public."""
