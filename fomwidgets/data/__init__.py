"""Today's data: one class for each kind, behind one interface."""
