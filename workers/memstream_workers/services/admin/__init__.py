"""What an operator asks for: status, dead letters, erasure and backups."""
