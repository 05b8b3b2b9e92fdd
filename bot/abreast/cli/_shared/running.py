"""The options that commands which run models share."""

import click

models = click.option("--model", "models", multiple=True, metavar="GLOB", help="Only the models or ids that match.")
settings = click.option(
    "--set", "settings", multiple=True, metavar="KEY=VALUE", help="Override a model option everywhere, as in threads=4."
)
time_identical = click.option("--time-identical", is_flag=True, help="Time even what is the same bytes on both sides.")
