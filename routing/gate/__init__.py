"""Every tool call is judged, recorded and run here."""
