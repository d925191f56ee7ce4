/**
 * Returns a map's mean and sample SD (divisor n − 1). One pass is accurate enough, since a map's mean is never much
 * larger than its SD. The generic statistics functions are polymorphic, and too slow for large maps.
 */
export function computeMapMoments(map: Float32Array): { mean: number; deviation: number } {
  let sum = 0, squares = 0;
  for (let v = 0; v < map.length; v++) {
    sum += map[v];
    squares += map[v] * map[v];
  }
  const mean = sum / map.length;
  return { mean, deviation: Math.sqrt(Math.max(0, squares - sum * mean) / (map.length - 1)) };
}
