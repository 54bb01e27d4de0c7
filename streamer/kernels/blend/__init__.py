"""From the members' forecasts to the published one, with its intervals."""
