from bpsearch.signals import exit_on_interrupt


def main() -> None:
    with exit_on_interrupt():
        from bpsearch import cli

        cli.main()


if __name__ == "__main__":
    main()
