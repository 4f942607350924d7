"""The subcommands `adefgm app` and `adefgm fit`."""
