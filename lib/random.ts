import { uniformFloat64 } from "pure-rand/distribution/uniformFloat64";
import { xoroshiro128plus } from "pure-rand/generator/xoroshiro128plus";

export interface Random {
  /** Draws from [0, 1). */
  uniform(): number;
  normal(): number;
  /** Equivalent to one `normal()` call per element, at a third of the cost. */
  fillNormal(values: Float64Array): void;
}

/** Creates a seeded generator. All randomness comes from here. Different streams of one `seed` do not overlap. */
export function createRandomStream(seed: number, stream: number = 0): Random {
  const generator = xoroshiro128plus(seed), uniform = (): number => uniformFloat64(generator);
  for (let jumps = 0; jumps <= stream; jumps++) generator.jump();
  // Marsaglia's polar method yields two values at a time. A typed array stores the second without boxing.
  const spare = Float64Array.of(NaN), singleValue = new Float64Array(1);
  function fillNormal(values: Float64Array): void {
    let i = 0;
    if (values.length > 0 && !Number.isNaN(spare[0])) [values[i++], spare[0]] = [spare[0], NaN];
    while (i < values.length) {
      const x = 2 * uniformFloat64(generator) - 1, y = 2 * uniformFloat64(generator) - 1, r = x * x + y * y;
      if (r === 0 || r > 1) continue;
      const factor = Math.sqrt(-2 * Math.log(r) / r);
      values[i++] = y * factor;
      if (i < values.length) values[i++] = x * factor;
      else spare[0] = x * factor;
    }
  }
  return { uniform, fillNormal, normal: () => (fillNormal(singleValue), singleValue[0]) };
}
