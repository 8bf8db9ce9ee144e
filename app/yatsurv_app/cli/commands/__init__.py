"""One module per subcommand, each with ``register_command(subparsers)``.

They import the library inside ``run_command``, so that ``--help`` stays fast.
"""
