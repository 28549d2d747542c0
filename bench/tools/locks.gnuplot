# Draws locks.txt, which locks.py has written.
set terminal svg size 900,620 font "sans,12" background "white"
set output "locks.svg"
set multiplot layout 2,2
set logscale x 2
set xlabel "threads"
set yrange [0:*]
set grid
set key below horizontal

labels = "'million messages a second' '% of time waiting for locks'"
titles = "'A communicator for each thread' 'One communicator for all'"
do for [figure = 1:2] {
    do for [sharing = 1:2] {
        set ylabel word(labels, figure)
        set title word(titles, sharing)
        plot for [granularity in "global brief object lockfree"] \
            sprintf("< grep '^%s  *%s' locks.txt", word("separate shared", sharing), granularity) \
            using 3:(column(3 + figure)) with linespoints linewidth 2 title granularity
    }
}
unset multiplot
