"""Feature families side by side, and the controls on recurrence."""
