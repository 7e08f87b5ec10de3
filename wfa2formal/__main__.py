from wfa2formal.cli import main

if __name__ == "__main__":
    main()
