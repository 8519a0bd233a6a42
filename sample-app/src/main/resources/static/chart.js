const WINDOW_SECONDS = 60;

/** Draws active, idle and waiting over time in `host`, and returns the function that adds a reading. */
export function historyChart(host) {
  const data = [[], [], [], []];
  const size = () => ({ width: host.clientWidth, height: 230 });
  const fromZero = { range: (plot, min, max) => [0, Math.max(4, Math.ceil(max * 1.15))] };
  const axis = { stroke: "#5d6879", grid: { stroke: "#eef0f4", width: 1 }, ticks: { show: false } };
  const whole = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000];
  const line = (label, stroke, more) => ({ label, stroke, width: 2, points: { show: false }, ...more });

  const plot = new uPlot({
    ...size(),
    legend: { live: false },
    cursor: { show: false },
    scales: { x: { time: false, range: [-WINDOW_SECONDS, 0] }, y: fromZero, waiting: fromZero },
    series: [
      {},
      line("active", "#1b2333", { fill: "#1b233312" }),
      line("idle", "#8b96a8"),
      line("waiting", "#bb2d2d", { scale: "waiting", dash: [6, 4] }),
    ],
    axes: [
      { ...axis, size: 28, incrs: [10, 20, 30], values: (plot, ticks) => ticks.map(s => s ? `${-s} s ago` : "now") },
      { ...axis, size: 36, incrs: whole, label: "connections" },
      { ...axis, size: 44, incrs: whole, label: "waiting", scale: "waiting", side: 1, stroke: "#bb2d2d", grid: { show: false } },
    ],
  }, data, host);
  new ResizeObserver(() => plot.setSize(size())).observe(host);

  return pool => {
    const now = performance.now() / 1000;
    [now, pool.active, pool.idle, pool.waiting].forEach((value, i) => data[i].push(value));
    while (data[0][0] < now - WINDOW_SECONDS) data.forEach(series => series.shift());
    plot.setData([data[0].map(time => time - now), ...data.slice(1)]);
  };
}
