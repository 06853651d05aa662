from graphmod.cli.main import main

main()
