"""What any program needs: errors, argument checks, threads, atomic files, progress, URLs."""
