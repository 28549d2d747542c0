# Draws ratios.txt and sweep.txt, which page.py has written.
set datafile separator tab
set terminal svg size 900,600 font "sans,12" background "white" noenhanced
ours = "#0072b2"
theirs = "#d55e00"

set output "ratios.svg"
set logscale x
set xrange [*<0.8:200<*]
set xtics (1, 1.5, 2, 3, 5, 10, 20, 50, 100)
set xlabel "the best peer's time over Lucid's"
set yrange [*:*] reverse
set offsets 0, 0, 0.6, 0.6
set autoscale yfix
set grid
set key top right opaque
set arrow from 1, graph 0 to 1, graph 1 nohead linecolor rgb theirs linewidth 2
plot "ratios.txt" using 2:0:ytic(1) with points pointtype 1 pointsize 1.3 linecolor "black" title "target", \
    "" using 3:0 with points pointtype 7 linecolor rgb ours title placements > 1 ? "cores near" : "measured", \
    "" using (placements > 1 ? $4 : NaN):0 with points pointtype 6 linecolor rgb ours \
        title placements > 1 ? "cores far" : ""

reset
set datafile separator tab
set terminal svg size 1000,760 font "sans,11" background "white" noenhanced
set output "sweep.svg"
set multiplot layout 3,4 title "Microseconds by size, at 2 ranks"
set logscale xy
set xrange [8:16777216]
set xtics ("8" 8, "4K" 4096, "2M" 2097152)
set yrange [0.05:30000]
set grid
set key top left Left reverse samplen 2
do for [i = 1:words(operations)] {
    name = word(operations, i)
    set title name
    data = sprintf("< grep -P '^%s\t' sweep.txt", name)
    near = placements > 1 ? ", near" : ""
    plot data using 2:($3 * 1e6) with lines linewidth 2 linecolor rgb ours title "Lucid".near, \
        "" using 2:($4 * 1e6) with lines linewidth 2 linecolor rgb theirs title "best peer".near, \
        "" using 2:($5 * 1e6) with lines dashtype 2 linecolor rgb ours title placements > 1 ? "far" : "", \
        "" using 2:($6 * 1e6) with lines dashtype 2 linecolor rgb theirs title placements > 1 ? "far" : ""
    unset key
}
unset multiplot
