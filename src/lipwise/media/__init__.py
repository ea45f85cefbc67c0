"""Files to upright pictures and mono sound on one steady clock, and pictures back to video."""
