"""How values and best actions change with inputs that are not known exactly."""
