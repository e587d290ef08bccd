"""What a host or cluster offers, found before anything starts."""
