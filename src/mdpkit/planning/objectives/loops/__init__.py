"""What a policy earns where it stays for ever. The total and the average reward both need it."""
