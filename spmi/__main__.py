from spmi.cli.main import main

main()
