"""Every option, declared once. Flags, TOML keys and the option reference derive from these groups."""
