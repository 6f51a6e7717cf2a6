"""Finding good values and policies. Nothing here proves anything."""
