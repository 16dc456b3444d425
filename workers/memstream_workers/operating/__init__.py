"""What operators use: status, dead letters and the doctor."""
