"""Self-organising maps and the Sammon map."""
