"""What every unit is built on."""
