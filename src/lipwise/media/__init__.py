"""Files to upright pictures on a steady clock, and pictures back to video."""
