from boltvoice.cli import main

main()
