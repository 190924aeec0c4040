"""What an operator does to stores from outside them, through their side doors."""
