"""Planning one decision at a time, by simulating what may follow."""
