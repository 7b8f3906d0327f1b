"""The providers' side of the three APIs: what each refuses, and how it spells a reply."""
