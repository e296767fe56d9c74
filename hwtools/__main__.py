from hwtools.cli import main

raise SystemExit(main())
