from memstream_workers.cli import main

main()
