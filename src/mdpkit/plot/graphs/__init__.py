"""A small model as a drawing of its states, actions and arrows."""
