"""The one engine that judges readings: `trust`, then `conditions`, then `life_cycle`."""
