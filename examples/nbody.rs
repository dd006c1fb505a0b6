//! Moves bodies under each other's gravity. Each body loops over all of them, on the device.

use std::array;

use lanesql::dataset::{Broadcast, Dataset, Sym, lit, record};
use lanesql::{Result, Session};

/// Keeps the pull between two bodies finite, and that of a body on itself zero.
pub(crate) const SOFTENING: f64 = 1e-3;

record! {
    #[derive(Debug, Clone, Copy)]
    pub(crate) struct Body { pub position: [f64; 3], pub velocity: [f64; 3], pub mass: f64 }
}

/// The bodies a time `dt` later.
pub(crate) async fn advance(bodies: &Dataset<Body>, dt: f64) -> Result<Dataset<Body>> {
    let all = Broadcast::new(&bodies.map(|body| (body.position, body.mass)).collect().await?)?;
    let moved = bodies.map(|body| {
        let pull = all.fold(lit([0.0; 3]), |pull, (position, mass), _| {
            let [x, y, z] = array::from_fn(|axis| position[axis] - body.position[axis]);
            let squared = x * x + y * y + z * z + SOFTENING;
            let strength = mass / (squared * squared.sqrt());
            [pull[0] + x * strength, pull[1] + y * strength, pull[2] + z * strength]
        });
        let velocity = array::from_fn(|axis| body.velocity[axis] + pull[axis] * dt);
        let position = array::from_fn(|axis| body.position[axis] + velocity[axis] * dt);
        Sym::<Body> { position, velocity, ..body }
    });
    moved.cache().await
}

/// Bodies at rest, scattered through a cube.
pub(crate) fn sample(count: u32) -> Vec<Body> {
    let body = |i: u32| Body {
        position: [1.0, 2.3, 3.7].map(|pace| (f64::from(i) * pace).sin()),
        velocity: [0.0; 3],
        mass: 1.0 / f64::from(count),
    };
    (0..count).map(body).collect()
}

#[tokio::main]
async fn main() -> Result<()> {
    let mut bodies = Session::new().dataset(sample(1000));
    for step in 1..=5 {
        bodies = advance(&bodies, 0.1).await?;
        let energies = bodies.map(|body| {
            let [x, y, z] = body.velocity;
            0.5 * body.mass * (x * x + y * y + z * z)
        });
        println!(
            "step {step}: kinetic energy {:.5}",
            energies.reduce(|a, b| a + b).await?.unwrap_or(0.0)
        );
    }
    Ok(())
}
