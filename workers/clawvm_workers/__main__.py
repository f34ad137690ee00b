from clawvm_workers.cli import main

main()
