"""Tables as people type them: headings, labels and numbers, whatever holds the cells."""
