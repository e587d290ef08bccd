"""Every rule that the live units and the twin both follow. Time and I/O reach it only through its drivers."""
