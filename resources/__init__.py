"""Icons, themes and the material table."""
