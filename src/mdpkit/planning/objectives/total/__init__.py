"""The total reward, with no discount."""
