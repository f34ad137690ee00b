from clawvm.cli import main

main()
