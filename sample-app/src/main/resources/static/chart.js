const WINDOW_SECONDS = 60;

/** Draws active, idle and waiting over time in `host`. */
export function historyChart(host) {
  const colour = name => getComputedStyle(host).getPropertyValue(`--${name}`);
  const data = [[], [], [], []];
  const size = () => ({ width: host.clientWidth, height: 200 });
  const fromZero = { range: (plot, min, max) => [0, Math.max(4, Math.ceil(max * 1.15))] };
  const axis = { stroke: colour("faint"), grid: { stroke: colour("well"), width: 1 }, ticks: { show: false }, labelSize: 18 };
  const whole = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000];
  const line = (name, more) => ({ stroke: colour(name), width: 2, points: { show: false }, ...more });
  const ago = (plot, ticks) => ticks.map(seconds => seconds ? `${-seconds} s ago` : "now");

  const plot = new uPlot({
    ...size(),
    legend: { show: false },
    cursor: { show: false },
    scales: { x: { time: false, range: [-WINDOW_SECONDS, 0] }, y: fromZero, waiting: fromZero },
    series: [{}, line("ink", { fill: `${colour("ink")}12` }), line("edge"), line("bad", { scale: "waiting", dash: [6, 4] })],
    axes: [
      { ...axis, size: 24, space: 70, incrs: [10, 20, 30, 60], values: ago },
      { ...axis, size: 32, incrs: whole, label: "connections" },
      { ...axis, size: 44, incrs: whole, label: "waiting", scale: "waiting", side: 1, stroke: colour("bad"), grid: { show: false } },
    ],
  }, data, host);
  new ResizeObserver(() => plot.setSize(size())).observe(host);

  return {
    /** Without a pool's counts, the lines get a gap. */
    add(pool) {
      const now = performance.now() / 1000;
      [now, pool?.active, pool?.idle, pool?.waiting].forEach((value, i) => data[i].push(value ?? null));
      while (data[0][0] < now - WINDOW_SECONDS) data.forEach(series => series.shift());
      plot.setData([data[0].map(time => time - now), ...data.slice(1)]);
    },
    clear: () => data.forEach(series => series.length = 0),
  };
}
