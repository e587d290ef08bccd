"""Real devices as UEs: `splitbed invite` beside the testbed, and `splitbed join` on each device."""
