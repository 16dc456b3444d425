"""The cluster's services on one machine. Standard library only, so it runs before any install."""
