from bpsearch.cli import main

main()
