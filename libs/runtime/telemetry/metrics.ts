import pTimeout from 'p-timeout';
import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';

/** A gauge's value and its labels. */
export type GaugeSample = readonly [value: number, labels?: Record<string, string>];

const DURATION_BUCKETS_SECONDS = [0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 10, 30, 120, 600];
/** Well within the 10 s that Prometheus gives a scrape. */
const GAUGE_TIMEOUT_MS = 3000;

/** This node's Prometheus metrics. A label takes its values from a fixed list or from the catalog, never from a request. */
export class Metrics {
  readonly registry = new Registry();

  constructor() {
    collectDefaultMetrics({ register: this.registry, eventLoopMonitoringPrecision: 50 });
    // These are gauges with counter names, which Prometheus's linter rejects.
    for (const kind of ['handles', 'requests', 'resources'])
      this.registry.removeSingleMetric(`nodejs_active_${kind}_total`);
  }

  createCounter<Label extends string>(name: string, help: string, labelNames: Label[]): Counter<Label> {
    return new Counter({ name, help, labelNames, registers: [this.registry] });
  }

  /**
   * Returns a function that increments a counter by label value. Each of `values` starts at 0, because Prometheus sees
   * no increase in a series that first appears at 1.
   */
  createEnumCounter(name: string, help: string, label: string, values: readonly string[]): (value: string) => void {
    const counter = this.createCounter(name, help, [label]);
    for (const value of values) counter.inc({ [label]: value }, 0);
    return (value) => counter.inc({ [label]: value });
  }

  createDurationHistogram<Label extends string>(
    name: string,
    help: string,
    labelNames: Label[] = [],
  ): Histogram<Label> {
    return new Histogram({ name, help, labelNames, buckets: DURATION_BUCKETS_SECONDS, registers: [this.registry] });
  }

  /**
   * Calls `readSamples` at each scrape. If that fails or times out, the gauge has no value, and the other metrics are
   * still served.
   */
  registerGauge(
    name: string,
    help: string,
    labelNames: string[],
    readSamples: () => Promise<readonly GaugeSample[]>,
  ): void {
    const gauge = new Gauge({
      name,
      help,
      labelNames,
      registers: [this.registry],
      async collect() {
        const samples = await pTimeout(readSamples(), { milliseconds: GAUGE_TIMEOUT_MS }).catch(() => []);
        gauge.reset();
        // `reset` sets a gauge without labels to 0, which would look like a real sample.
        gauge.remove({});
        for (const [value, labels = {}] of samples) gauge.set(labels, value);
      },
    });
  }
}
