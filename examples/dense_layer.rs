//! One layer of a neural network: a matrix product, a bias, and an activation.

use std::array;

use lanesql::dataset::{Broadcast, Dataset, Val, lit, record};
use lanesql::{Result, Session};

pub(crate) const INPUTS: usize = 16;
pub(crate) const OUTPUTS: usize = 4;

record! {
    #[derive(Debug, Clone)]
    pub(crate) struct Neuron { pub weights: [f32; INPUTS], pub bias: f32 }
}

pub(crate) fn forward(
    samples: &Dataset<[f32; INPUTS]>,
    neurons: &[Neuron; OUTPUTS],
) -> Result<Dataset<[f32; OUTPUTS]>> {
    let neurons = Broadcast::new(neurons)?;
    Ok(samples.map(|sample| {
        array::from_fn(|output| {
            let neuron = neurons.at(lit(output as u32));
            let products =
                sample.into_iter().zip(neuron.weights).map(|(input, weight)| input * weight);
            (products.sum::<Val<f32>>() + neuron.bias).max(0.0)
        })
    }))
}

pub(crate) fn sample(count: usize) -> (Vec<[f32; INPUTS]>, [Neuron; OUTPUTS]) {
    let row = |row: usize| array::from_fn(|column| ((row * INPUTS + column).pow(2) as f32).sin());
    (
        (0..count).map(row).collect(),
        array::from_fn(|output| Neuron { weights: row(count + output), bias: 0.5 }),
    )
}

#[tokio::main]
async fn main() -> Result<()> {
    let (samples, neurons) = sample(10_000);
    for activations in
        forward(&Session::new().dataset(samples), &neurons)?.take(5).collect().await?
    {
        println!("{activations:.3?}");
    }
    Ok(())
}
