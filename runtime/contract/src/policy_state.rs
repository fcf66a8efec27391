use crate::{Contract, NonFiniteAction, Readings};

/// Everything that a policy carries from one step of an episode to the next, in its contract's order.
///
/// A step is [`observe`](Self::observe), a forward pass that fills [`action`](Self::action), and
/// [`advance_goal`](Self::advance_goal). None of them allocates.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PolicyState {
    /// The state input, with its history.
    pub state: Vec<f32>,
    /// Each camera's frame stack.
    pub images: Vec<Vec<u8>>,
    /// The newest output, which the next step observes as `last_action`.
    pub action: Vec<f32>,
    /// A recurrent policy's hidden state, which a forward pass replaces.
    pub hidden: Vec<f32>,
    /// What is left of an action chunk. The graph runs only when this is empty.
    pub queue: Vec<f32>,
    /// The newest state estimate.
    pub estimate: Vec<f32>,
    /// The joint positions to command.
    pub goal: Vec<f64>,
    steps: u32,
}

impl PolicyState {
    /// The state at the start of an episode.
    pub fn new(contract: &Contract) -> Self {
        Self {
            state: vec![0.0; contract.state_len()],
            images: contract.cameras.iter().map(|camera| vec![0; camera.input_len()]).collect(),
            action: vec![0.0; contract.action_len()],
            hidden: vec![0.0; contract.hidden_size],
            queue: Vec::with_capacity(contract.chunk_len()),
            estimate: vec![0.0; contract.estimate_len()],
            goal: contract.start_pose.clone(),
            steps: 0,
        }
    }

    /// Starts a new episode, as [`Self::new`] does.
    pub fn reset(&mut self, contract: &Contract) {
        self.state.fill(0.0);
        self.images.iter_mut().for_each(|stack| stack.fill(0));
        self.action.fill(0.0);
        self.hidden.fill(0.0);
        self.queue.clear();
        self.estimate.fill(0.0);
        self.goal.copy_from_slice(&contract.start_pose);
        self.steps = 0;
    }

    /// Observations so far in this episode.
    pub fn steps(&self) -> u32 {
        self.steps
    }

    /// Adds a step's readings to the history, and each camera's image to its frame stack.
    pub fn observe(&mut self, contract: &Contract, readings: Readings, images: &[Vec<u8>]) {
        let readings = Readings { last_action: &self.action, step: self.steps, ..readings };
        contract.observe(readings, &mut self.state);
        self.push_images(images);
    }

    /// As [`Self::observe`], with unscaled values from `value(term, element)`.
    pub fn observe_values(&mut self, contract: &Contract, value: impl Fn(usize, usize) -> f64, images: &[Vec<u8>]) {
        contract.observe_values(self.steps == 0, value, &mut self.state);
        self.push_images(images);
    }

    /// Replaces the network's inputs with complete ones, history included, such as those of a recorded step.
    pub fn set_inputs<'a>(&mut self, state: &[f32], stacks: impl IntoIterator<Item = &'a [u8]>) {
        state.clone_into(&mut self.state);
        self.images.iter_mut().zip(stacks).for_each(|(own, stack)| stack.clone_into(own));
        self.steps = self.steps.saturating_add(1);
    }

    /// Makes the first of [`Self::queue`] the action. False if there is none.
    pub fn pop_action(&mut self) -> bool {
        let Some(next) = self.queue.get(..self.action.len()) else { return false };
        self.action.copy_from_slice(next);
        self.queue.drain(..self.action.len());
        true
    }

    /// Applies the action to the goal, given the measured joint positions. An error leaves the goal unchanged.
    pub fn advance_goal(&mut self, contract: &Contract, position: &[f64]) -> Result<(), NonFiniteAction> {
        contract.advance_goal(&self.action, Readings::new(position, &[]), &mut self.goal)
    }

    /// A stack holds its oldest frame first. An episode's first image fills it.
    fn push_images(&mut self, images: &[Vec<u8>]) {
        let copies = if self.steps > 0 { 1 } else { usize::MAX };
        for (stack, image) in self.images.iter_mut().zip(images) {
            stack.copy_within(image.len().., 0);
            stack.rchunks_exact_mut(image.len()).take(copies).for_each(|frame| frame.copy_from_slice(image));
        }
        self.steps = self.steps.saturating_add(1);
    }
}
